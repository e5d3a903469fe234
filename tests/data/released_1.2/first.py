CUTS = (45, 55)
