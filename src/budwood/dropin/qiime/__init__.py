"""The QIIME 2 plugin. Only QIIME 2 imports it, through an entry point."""
