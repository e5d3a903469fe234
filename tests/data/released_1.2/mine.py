from first import CUTS
from second import COLUMN


def epochs(x_train, y_train, x, seed):
    for cut in CUTS:
        yield x[COLUMN] < cut


def misses(predicted, y, weight):
    return (predicted != y) * weight
