from org_chaos.front.cli import main

main()
