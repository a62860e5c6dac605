---
name: Job statistics
category: Jobs
description: What your jobs did with the cores, memory and GPUs that they held.
icon: fa://chart-line
