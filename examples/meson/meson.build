project('collatz', 'c', default_options: ['buildtype=release'])

original = executable('collatz-original', '../program/main.c', '../program/collatz.c',
  link_args: '-Wl,--emit-relocs')

custom_target('collatz', input: original, output: 'collatz',
  command: [find_program('rivet'), 'auto', '@INPUT@', '-o', '@OUTPUT@', '--', '{}', '10000'],
  install: true, install_dir: get_option('bindir'))
