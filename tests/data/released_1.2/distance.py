def nearest(x, known):
    return ((x[:, None] - known) ** 2).sum(-1).argmin(1)
