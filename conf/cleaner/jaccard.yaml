# @package defender.cleaner
_target_: graphsiege.defenses.jaccard.Jaccard
