# k3s's configuration, as JSON, which it reads as YAML. $server is empty for the
# founder. A key that ends in + adds to the list in a snippet's config.yaml.
def list($key; $text): if $text == "" then {} else {($key): ($text | split(","))} end;

{"node-name": env.RACKWAKE_DOMAIN}
+ list("node-label+"; env.RACKWAKE_NODE_LABELS)
+ list("node-taint+"; env.RACKWAKE_NODE_TAINTS)
+ if $server == "" then {"cluster-init": true} else {$server, "token-file": $token_file} end
+ if env.RACKWAKE_ROLE != "controller" then {} else
    {"tls-san+": [$api_name], "cluster-cidr": env.RACKWAKE_POD_CIDR, "service-cidr": env.RACKWAKE_SERVICE_CIDR}
    + if env.RACKWAKE_NETWORKING == "none" then {"flannel-backend": "none", "disable-network-policy": true} else {} end
  end
