import numpy as np
from distance import nearest


def noisy_neighbour(x_train, y_train, x, seed, jitter):
    noise = np.random.default_rng(seed).random(x.shape)
    return y_train[nearest(x + jitter * noise, x_train)]
