# @package defender.cleaner
_target_: graphsiege.defenses.jaccard.Jaccard
threshold: 0.01
similarity: jaccard
