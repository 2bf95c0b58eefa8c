"""The simple form of wide & deep, as a regressor of house values."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import jaxdl
from jaxdl import datasets, losses, models, optim, preprocessing, train

columns, y = datasets.california_housing()
frame = pd.DataFrame(columns)
long_tailed = ["AveRooms", "AveBedrms", "Population", "AveOccup"]
frame[long_tailed] = np.log(frame[long_tailed])  # Occupancy has median 2.8 and maximum 1,243.

x, x_test, y, y_test = train_test_split(frame, y, random_state=42)
x, x_val, y, y_val = train_test_split(x, y, random_state=42)

trained = jaxdl.fit(
    models.WideDeep(hidden=(30, 30)),
    (x, y),
    loss=losses.squared_error,
    optimizer=optim.adam(3e-3),
    preprocess=preprocessing.StandardScaler().fit(x),
    validation_data=(x_val, y_val),
    epochs=200,
    callbacks=[train.ReduceOnPlateau(patience=8, factor=0.3), train.EarlyStopping(patience=20)],
)
print(f"Test MSE: {trained.evaluate((x_test, y_test))['loss']:.4f}")
