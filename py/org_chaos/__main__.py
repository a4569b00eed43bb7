from org_chaos.cli.main import main

main()
