"""JobFlows, and the JobTemplates that their steps are made from."""
