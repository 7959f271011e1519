# yaml-language-server: $schema=./schema/network.json
# Needed when Rackwake is the network's DHCP server (`serve --dhcp server`), or is to
# forward DNS (`serve --dns`) for a subnet behind a router.
subnets:
#  - cidr: 192.0.2.0/24
#    range: 192.0.2.100-192.0.2.200
#    gateway: 192.0.2.1
#    dns: [192.0.2.1]
