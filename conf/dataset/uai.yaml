_target_: graphsiege.data.text_archive.PublicArchive
file: uai.zip
