shared_module('segfault', 'segfault.c', name_prefix: '', dependencies: plugin_header_dep,
  override_options: ['b_sanitize=none'])
