shared_module('template', 'template.c', name_prefix: '', dependencies: [plugin_header_dep, math_dep])
