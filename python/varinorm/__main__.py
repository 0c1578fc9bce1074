import sys

from varinorm.cli import main

sys.exit(main())
