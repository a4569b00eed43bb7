print("middle")
print("end")
