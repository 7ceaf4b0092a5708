package dev.tagma.internal.cli;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Assumptions;

/**
 * A host for each replica and a hub for clients, each in a network namespace of its own, joined by
 * a bridge in the hub.
 */
final class Namespaces implements AutoCloseable {

  private final Shell shell;
  private final String prefix = "tagma" + ProcessHandle.current().pid() + "-";
  private final List<String> made = new ArrayList<>();

  Namespaces(Shell shell) {
    this.shell = shell;
  }

  void create() {
    shell.require("ip", "iproute2");
    Assumptions.assumeTrue(
        shell.run("ip", "netns", "add", hub()).status() == 0,
        "this test must be allowed to make network namespaces, as root is");
    made.add(hub());
    ip(
        hub(),
        "link add bridge0 type bridge",
        "addr add 10.77.0.1/24 dev bridge0",
        "link set bridge0 up",
        "link set lo up");
    for (int i : shell.ids()) {
      shell.run("ip", "netns", "add", host(i)).ok();
      made.add(host(i));
      ip(
          hub(),
          "link add port" + i + " type veth peer name eth0 netns " + host(i),
          "link set port" + i + " master bridge0 up");
      ip(host(i), "addr add " + address(i) + "/24 dev eth0", "link set eth0 up", "link set lo up");
    }
  }

  String addresses() {
    return shell.ids().stream().map(Namespaces::address).collect(Collectors.joining(","));
  }

  /** Gives the hub and each host an IPv6 address as well, and returns those of the hosts. */
  String addIpv6() {
    ip(hub(), "addr add fd77::1/64 dev bridge0 nodad");
    List<String> added = new ArrayList<>();
    for (int i : shell.ids()) {
      added.add("fd77::1" + i);
      ip(host(i), "addr add " + added.get(i) + "/64 dev eth0 nodad");
    }
    return String.join(",", added);
  }

  /** Takes a host's first IPv4 address away, and returns the one that it has instead. */
  String renumber(int replica) {
    String next = "10.77.0.2" + replica;
    ip(
        host(replica),
        "addr del " + address(replica) + "/24 dev eth0",
        "addr add " + next + "/24 dev eth0");
    return next;
  }

  String hub() {
    return prefix + "hub";
  }

  String host(int replica) {
    return prefix + replica;
  }

  /** Has a host's packets to the other hosts vanish, or arrive again. Clients still reach it. */
  void cut(int replica, boolean cut) {
    shell.ids().stream()
        .filter(other -> other != replica)
        .forEach(other -> ip(
            host(replica),
            cut
                ? "neigh replace " + address(other) + " lladdr 02:00:00:00:00:ff dev eth0"
                : "neigh del " + address(other) + " dev eth0"));
  }

  @Override
  public void close() {
    made.forEach(name -> shell.run("ip", "netns", "del", name).ok());
  }

  private void ip(String namespace, String... commands) {
    for (String command : commands) {
      shell.run(("ip -n " + namespace + " " + command).split(" ", -1)).ok();
    }
  }

  static String address(int replica) {
    return "10.77.0.1" + replica;
  }
}
