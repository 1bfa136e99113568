from facetrail.cli.main import main

main()
