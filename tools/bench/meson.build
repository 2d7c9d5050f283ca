bench_dep = declare_dependency(
  link_with: static_library('bench', 'bench.c', include_directories: root_include),
  include_directories: root_include)

# iceoryx has no pkg-config file, and Debian keeps its headers in a folder named by version.
ring_peer = []
iceoryx_library = cc.find_library('iceoryx_binding_c', required: false)
iceoryx_broker = find_program('iox-roudi', required: false)
if iceoryx_library.found() and iceoryx_broker.found()
  iceoryx_include = ['-isystem', '/usr/include/iceoryx/v' + iceoryx_broker.version()]
  if cc.has_header('iceoryx_binding_c/runtime.h', args: iceoryx_include)
    ring_peer = declare_dependency(sources: 'ring_iceoryx.c', dependencies: iceoryx_library,
      compile_args: iceoryx_include + ['-DIOX_ROUDI="@0@"'.format(iceoryx_broker.full_path())])
  endif
endif
benchmark('ring', executable('bench_ring', 'ring.c', dependencies: [bench_dep, ipc_dep, ring_peer]),
  timeout: 120)

benchmark('model', executable('bench_model', 'model.c', dependencies: [bench_dep, core_dep]),
  args: files('../../config/cartpole.yaml', 'quadrotor.yaml'), timeout: 120)

benchmark('loop', executable('bench_loop', 'loop.c', dependencies: [bench_dep, core_dep, ipc_dep]),
  args: files('../../config/cartpole.yaml'), depends: plugins, timeout: 120)

benchmark('latency',
  executable('bench_latency', 'latency.c', 'latency_jitter.c', 'latency_tracing.c', 'subject.c',
    '../ctrlctl/lttng.c', dependencies: [bench_dep, core_dep, ipc_dep]),
  args: [ctrld, ctrlctl, tracer, files('../../config/cartpole.yaml')], depends: plugins, timeout: 300)

if system_python.found()
  benchmark('python', system_python, args: [files('python_reader.py'), ctrld, files('wide.yaml')],
    env: {'PYTHONPATH': meson.project_build_root() / 'ipc/python'}, depends: plugins, timeout: 120)
  benchmark('record', system_python, args: [files('record.py'), ctrld, ctrlctl, files('wide.yaml')],
    depends: plugins, timeout: 200)
  benchmark('plot', system_python,
    args: [files('plot.py'), ctrlctl, files('../../config/cartpole.yaml')],
    depends: plugins, timeout: 300)
endif

benchmark('sweep', executable('bench_sweep', 'sweep.c', dependencies: bench_dep),
  args: [ctrlctl, files('../../config/cartpole.yaml')], depends: plugins, timeout: 300)

mpc_cases_dep = declare_dependency(
  link_with: static_library('mpc_cases', 'mpc_cases.c', dependencies: core_dep))

benchmark('recording',
  executable('bench_recording', 'recording.c', dependencies: [bench_dep, recording_dep]),
  args: files('../../config/cartpole.yaml'), depends: plugins, timeout: 300)

# DAQP has no pkg-config file.
mpc_peer = []
daqp_prefix = get_option('daqp_prefix')
daqp_include = ['-isystem', daqp_prefix / 'include']
if cc.has_header('daqp/api.h', args: daqp_include)
  mpc_peer = declare_dependency(sources: 'mpc_daqp.c', compile_args: daqp_include + ['-DHAVE_DAQP'],
    dependencies: cc.find_library('daqpstat', dirs: daqp_prefix / 'lib'))
endif
benchmark('mpc',
  executable('bench_mpc', 'mpc.c', dependencies: [bench_dep, core_dep, mpc_cases_dep, mpc_peer]),
  timeout: 120)

numpy_python = import('python').find_installation('/usr/bin/python3',
  modules: ['numpy', 'scipy'], required: false)
if numpy_python.found()
  benchmark('fit', numpy_python, args: [files('fit.py'), ctrlctl], depends: ctrlctl_fit,
    timeout: 300)
endif

benchmark('koopman', executable('bench_koopman', 'koopman.c', dependencies: [bench_dep, core_dep]),
  args: files('../../config/pole.yaml'), depends: plugins, timeout: 120)
