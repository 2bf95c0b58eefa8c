"""Classify bank customers' questions into 77 intents, with mean-pooled word embeddings."""

import jaxdl
from jaxdl import datasets, losses, models, optim, preprocessing, train

(texts, y), test, intents = datasets.banking77()
words = preprocessing.TextEncoder().fit(texts)

trained = jaxdl.fit(
    models.TextClassifier.from_encoder(words, num_classes=len(intents), dropout=0.3),
    (texts, y),
    loss=losses.softmax_cross_entropy_with_integer_labels,
    optimizer=optim.lazy_adam(3e-3),
    metrics=["accuracy"],
    preprocess=words,
    validation_split=0.1,
    epochs=40,
    callbacks=[train.EarlyStopping(patience=5)],
)
print(f"Test accuracy: {trained.evaluate(test)['accuracy']:.4f}")

question = "My new card still hasn't arrived"
print(f"{question!r} is about {intents[trained.predict([question])[0].argmax()]}")
