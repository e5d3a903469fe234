from pathlib import Path


def learn(x_train, y_train, x, seed):
    return x[:, 0] > float(Path("shift.txt").read_text()) * x_train[:, 0].mean()
