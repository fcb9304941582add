# @package defender.cleaner
_target_: graphsiege.defenses.svd.Svd
