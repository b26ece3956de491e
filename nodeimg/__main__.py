from nodeimg.cli.main import main

main()
