from org_chaos.front.main import main

main()
