from musigain_jobs.cli.app import main

main()
