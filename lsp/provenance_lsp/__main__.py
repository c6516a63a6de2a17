from provenance_lsp.main import main

raise SystemExit(main())
