install_subdir('.', exclude_files: 'meson.build',
  install_dir: get_option('datadir') / 'ctrld' / 'examples', strip_directory: true)
