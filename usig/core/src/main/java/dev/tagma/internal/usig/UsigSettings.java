package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.usig.daemon.Token;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Section;
import dev.tagma.internal.yaml.Setting;
import dev.tagma.internal.yaml.Spelling;
import java.io.IOException;
import java.nio.file.Path;

/** How a replica reaches its counter: the section {@code usig} of {@code replica.yaml}. */
public record UsigSettings(UsigBackend backend, Path socket, Path token) {
  /** Reads the section of the replica whose folder is given. */
  public static UsigSettings read(Setting setting, Path folder, Cluster cluster, ReplicaId self) {
    Section section = setting.section("backend", "socket", "token");
    UsigBackend backend = section.get("backend").choice(UsigBackend.class);
    UsigBackend pinned = cluster.member(self).usig().backend();
    if (backend != pinned) {
      throw section
          .get("backend")
          .error("%s pins a %s counter for %s, and its peers accept no other; put that back"
              .formatted(ClusterFile.NAME, Spelling.of(pinned), self));
    }
    return new UsigSettings(
        backend,
        folder.resolve(
            section.find("socket").map(Setting::path).orElse(usualSocket(backend, self))),
        folder.resolve(section.find("token").map(Setting::path).orElse(beside(self, Token.FILE))));
  }

  /** Returns the section of a new replica. */
  public static String text(UsigBackend backend, ReplicaId self) {
    return backend == UsigBackend.NONSECURE
        ? """
        usig:
          # nonsecure: the trusted counter is in this JVM, so it does not stop an intruder.
          backend: nonsecure
        """
        : """
        usig:
          backend: %s
          # Where the trusted counter listens, and a copy of its token, from this folder.
          socket: %s
          token: %s
        """.formatted(Spelling.of(backend), usualSocket(backend, self), beside(self, Token.FILE));
  }

  /** Connects to a counter that is not nonsecure. */
  public RemoteUsig connect(Cluster cluster, ReplicaId self) {
    byte[] secret;
    try {
      secret = Token.read(token);
    } catch (IOException e) {
      throw new ConfigException(ConfigException.unreadable(token, e).getMessage()
          + ". Set usig.token in replica.yaml to a copy of the token in the counter's folder");
    } catch (Refusal e) {
      throw new ConfigException(String.valueOf(e.getMessage()));
    }
    return new RemoteUsig(cluster, self, socket, secret);
  }

  /** In a guest, {@code tagma-vchan.service} offers the socket. */
  private static Path usualSocket(UsigBackend backend, ReplicaId self) {
    return backend == UsigBackend.XEN
        ? Path.of("/run/tagma-usig/socket")
        : beside(self, CounterServer.SOCKET);
  }

  private static Path beside(ReplicaId self, String file) {
    return CounterFolder.in(Path.of(".."), self).resolve(file);
  }
}
