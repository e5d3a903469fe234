def change(x):
    return x * 3
