"""Users' scenes and labels in, and maps out, through GDAL."""

from importlib.util import find_spec

from fieldwise.errors import InputError

if not all(map(find_spec, ("pyogrio", "rasterio", "shapely"))):
    raise InputError("Scenes need GDAL. Install it with: pip install 'fieldwise[rasters]'")
