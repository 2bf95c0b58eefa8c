"""California's districts in the 1990 census, by R. Kelley Pace and Ronald Barry (1997)."""

import numpy as np

from jaxdl.datasets._download import read

_URL = "https://ndownloader.figshare.com/files/5976036"
_CHECKSUM = "a2b44dcc7e1c9091b43c4f458b25cbd1f7e8068d08edd26bc4703108d3fa6214"


def california_housing() -> tuple[dict[str, np.ndarray], np.ndarray]:
    """(columns, median house value in $100,000) for 20,640 districts, as in scikit-learn."""
    lines = read("california_housing", "cal_housing.data", _CHECKSUM, _URL).decode().splitlines()
    longitude, latitude, age, rooms, bedrooms, people, households, income, value = np.loadtxt(
        lines, delimiter=",", unpack=True
    )
    columns = {
        "MedInc": income,
        "HouseAge": age,
        "AveRooms": rooms / households,
        "AveBedrms": bedrooms / households,
        "Population": people,
        "AveOccup": people / households,
        "Latitude": latitude,
        "Longitude": longitude,
    }
    return columns, value / 100_000
