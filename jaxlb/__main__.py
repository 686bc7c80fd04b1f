from jaxlb.cli.main import main

main()
