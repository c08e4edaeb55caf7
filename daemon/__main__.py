from gafcast.daemon.cli import main

main()
