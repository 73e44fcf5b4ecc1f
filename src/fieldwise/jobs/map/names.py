"""What a map's files are called."""

MAP, NAMES, CONFIDENCE, AREAS, POINTS = "map.tif", "map.tif.aux.xml", "confidence.tif", "areas.csv", "to_label.gpkg"
MODEL_KIND = "scene-model"
