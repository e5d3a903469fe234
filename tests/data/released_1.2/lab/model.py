from distance import nearest

from .scaling import change


def scaled_neighbour(x_train, y_train, x, seed):
    return y_train[nearest(change(x), x_train)]
