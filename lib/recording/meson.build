# Writing and reading runs. It is apart from the core so that plugins do not link the compressor.
recording_sources = files(
  '../formats/csv_fields.c',
  '../formats/mcap_read.c',
  '../formats/mcap_write.c',
  '../formats/table.c',
  '../formats/table_csv.c',
  '../formats/table_mcap.c',
  'build.c',
  'candidate.c',
  'columns.c',
  'narrator.c',
  'recording.c',
  'replay.c',
  'schema.c',
)

# The archive may be a thin one, which only names its objects.
core_hash = custom_target(input: core, output: 'core_hash.h', capture: true,
  command: ['sh', '-c',
    'echo "#define CORE_HASH $2$(ar p "$1" | sha256sum | cut -c -16)$2"', 'sh', '@INPUT@', '"'])

recording_deps = [core_dep, dependency('libzstd'), dependency('libdeflate')]

recording_dep = declare_dependency(
  link_with: static_library('recording', recording_sources, core_hash,
    dependencies: recording_deps),
  dependencies: recording_deps)
