a = 1
b = 2  #
c = "(ref:middle)" + "x"
