# The tutorial's cluster. `make demo` boots it as three virtual machines.
cluster_name: mercury
profile: plain
os_version: 44.20260707.3.1
diskless: true
# An emulated machine on a busy host can fail the kernel's check of its timer.
kernel_args: [console=tty0, console=ttyS0, no_timer_check]
controllers:
  - {name: node1, mac: "52:54:00:a1:9c:ae", domain: node1.example.com}
workers:
  - {name: node2, mac: "52:54:00:b2:2f:86", domain: node2.example.com}
  - {name: node3, mac: "52:54:00:c3:61:77", domain: node3.example.com}
controller_snippets: [snippets/make-token.bu]
snippets:
  node2: [snippets/rack.bu]
