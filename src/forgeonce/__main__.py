from forgeonce.cli import main

raise SystemExit(main())
