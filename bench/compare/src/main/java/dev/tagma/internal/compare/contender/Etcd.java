package dev.tagma.internal.compare.contender;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.compare.load.LoadSpec;
import java.io.IOException;
import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.net.URLConnection;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * Three etcd members with default settings, so with fsync and without TLS. All clients connect to
 * the leader, which saves etcd from forwarding their writes.
 */
public final class Etcd {
  private static final int MEMBERS = 3;
  private static final int METRICS_TIMEOUT_MILLIS = 1_000;

  private Etcd() {}

  public static Contender start(Workspace workspace, int clients, int window, int keys)
      throws IOException, InterruptedException {
    String version = Programs.version(workspace, "etcd");
    int clientPorts = Workspace.freePorts(2 * MEMBERS);
    int peerPorts = clientPorts + MEMBERS;
    String cluster = IntStream.range(0, MEMBERS)
        .mapToObj(i -> "member-" + i + "=" + url(peerPorts + i))
        .collect(Collectors.joining(","));
    List<Child> members = new ArrayList<>();
    for (int i = 0; i < MEMBERS; i++) {
      members.add(workspace.start(
          "member-" + i,
          List.of(
              "etcd",
              "--name=member-" + i,
              "--listen-client-urls=" + url(clientPorts + i),
              "--advertise-client-urls=" + url(clientPorts + i),
              "--listen-peer-urls=" + url(peerPorts + i),
              "--initial-advertise-peer-urls=" + url(peerPorts + i),
              "--initial-cluster=" + cluster)));
    }
    AtomicInteger candidate = new AtomicInteger();
    members
        .get(0)
        .await(
            "find a leader",
            () -> isLeader(clientPorts + candidate.updateAndGet(i -> (i + 1) % MEMBERS)));
    return new Contender(
        new ChildServers("etcd " + version, members),
        new JavaLoad(
            workspace,
            List.of("-XX:+UseSerialGC", "-cp", JavaLoad.ownClassPath()),
            new LoadSpec(LoadSpec.Kind.ETCD_WRITES, clients, window, keys),
            List.of(Integer.toString(clientPorts + candidate.get()))));
  }

  private static String url(int port) {
    return "http://127.0.0.1:" + port;
  }

  private static boolean isLeader(int port) throws IOException {
    URLConnection metrics =
        URI.create(url(port) + "/metrics").toURL().openConnection(Proxy.NO_PROXY);
    metrics.setReadTimeout(METRICS_TIMEOUT_MILLIS);
    try (InputStream in = metrics.getInputStream()) {
      return new String(in.readAllBytes(), UTF_8).contains("\netcd_server_is_leader 1");
    }
  }
}
