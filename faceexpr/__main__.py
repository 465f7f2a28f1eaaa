from faceexpr.cli import main

main()
