_target_: graphsiege.data.text_archive.PublicArchive
file: blogcatalog.zip
