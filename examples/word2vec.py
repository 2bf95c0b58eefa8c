"""Learn word vectors from bank customers' questions, and look up some neighbours."""

import jaxdl
from jaxdl import datasets, losses, models, optim, preprocessing

(texts, _), _, _ = datasets.banking77()
words = preprocessing.TextEncoder(min_count=5).fit(texts)
model = models.Word2Vec.from_encoder(words, embedding_size=64)

trained = jaxdl.fit(
    model,
    preprocessing.SkipGrams(words.transform(texts), window=3),
    loss=losses.sigmoid_binary_cross_entropy,
    optimizer=optim.lazy_adam(5e-3),
    epochs=10,
)

for word in ["stolen", "fee", "visa", "euros", "arrive"]:
    nearest, _ = model.neighbours(trained.variables, words.transform([word])[0, 0], count=5)
    print(f"{word}: {', '.join(words.decode(nearest))}")
