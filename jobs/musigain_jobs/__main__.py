from musigain_jobs.cli import main

main()
