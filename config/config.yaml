title: default
