package dev.tagma.internal.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Assumptions;

/**
 * A test network made of Linux network namespaces. Each replica has a namespace as its host, and
 * the clients share a namespace called the hub. A bridge in the hub joins them all.
 */
final class NetworkNamespaces implements AutoCloseable {

  private final Shell shell;
  private final String prefix = "tagma" + ProcessHandle.current().pid() + "-";
  private final List<String> created = new ArrayList<>();

  NetworkNamespaces(Shell shell) {
    this.shell = shell;
  }

  /** Creates the namespaces, or skips the test if this user may not create any. */
  void create() {
    shell.requireTool("ip", "iproute2");
    Assumptions.assumeTrue(
        shell.run("ip", "netns", "add", hub()).status() == 0,
        "this test must be allowed to make network namespaces, as root is");
    created.add(hub());
    ip(
        hub(),
        "link add bridge0 type bridge",
        "addr add 10.77.0.1/24 dev bridge0",
        "link set bridge0 up",
        "link set lo up");
    for (int i : shell.replicaIds()) {
      shell.run("ip", "netns", "add", host(i)).ok();
      created.add(host(i));
      ip(
          hub(),
          "link add port" + i + " type veth peer name eth0 netns " + host(i),
          "link set port" + i + " master bridge0 up");
      ip(host(i), "addr add " + address(i) + "/24 dev eth0", "link set eth0 up", "link set lo up");
    }
  }

  /**
   * Returns the hosts' IPv4 addresses, separated by commas as {@code tagma init --hosts} takes
   * them.
   */
  String addresses() {
    return shell.replicaIds().stream()
        .map(NetworkNamespaces::address)
        .collect(Collectors.joining(","));
  }

  /**
   * Gives the hub and each host an IPv6 address as well, and returns the hosts' IPv6 addresses,
   * separated by commas.
   */
  String addIpv6() {
    ip(hub(), "addr add fd77::1/64 dev bridge0 nodad");
    List<String> added = new ArrayList<>();
    for (int i : shell.replicaIds()) {
      added.add("fd77::1" + i);
      ip(host(i), "addr add " + added.get(i) + "/64 dev eth0 nodad");
    }
    return String.join(",", added);
  }

  /** Replaces the original IPv4 address of a replica's host, and returns the new address. */
  String changeAddress(int replica) {
    String next = "10.77.0.2" + replica;
    ip(
        host(replica),
        "addr del " + address(replica) + "/24 dev eth0",
        "addr add " + next + "/24 dev eth0");
    return next;
  }

  /** Returns the name of the clients' namespace. */
  String hub() {
    return prefix + "hub";
  }

  /** Returns the name of a replica's namespace. */
  String host(int replica) {
    return prefix + replica;
  }

  /**
   * Cuts a replica's host off from the other replicas, or reconnects it. While it is cut off, its
   * packets to them go to an unused MAC address and vanish without an error. Clients still reach
   * it.
   */
  void setPartitioned(int replica, boolean partitioned) {
    shell.replicaIds().stream()
        .filter(other -> other != replica)
        .forEach(other -> ip(
            host(replica),
            partitioned
                ? "neigh replace " + address(other) + " lladdr 02:00:00:00:00:ff dev eth0"
                : "neigh del " + address(other) + " dev eth0"));
  }

  @Override
  public void close() {
    created.forEach(name -> shell.run("ip", "netns", "del", name).ok());
  }

  private void ip(String namespace, String... commands) {
    for (String command : commands) {
      shell.run(("ip -n " + namespace + " " + command).split(" ", -1)).ok();
    }
  }

  /** Returns the IPv4 address with which a replica's host starts. */
  static String address(int replica) {
    return "10.77.0.1" + replica;
  }
}
