package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.Cluster;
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

/**
 * How a replica reaches its counter: the section {@code usig} of {@code replica.yaml}.
 *
 * @param backend the one that its operator wants, which it has only once an epoch pins that
 * @param socket where the counter listens, from the replica's folder
 * @param token a copy of its token, the same
 */
public record UsigSettings(UsigBackend backend, Path socket, Path token) {
  /** In a guest, {@code tagma-vchan.service} offers this. */
  private static final Path XEN_SOCKET = Path.of("/run/tagma-usig/socket");

  /** Returns those of a counter's folder, as seen from the replica's. */
  public static UsigSettings of(UsigBackend backend, Path counter) {
    return new UsigSettings(
        backend,
        backend == UsigBackend.XEN ? XEN_SOCKET : counter.resolve(CounterServer.SOCKET),
        counter.resolve(Token.FILE));
  }

  /** Returns those of a replica that {@code init} makes. */
  public static UsigSettings usual(UsigBackend backend, ReplicaId self) {
    return of(backend, CounterFolder.in(Path.of(".."), self));
  }

  public static UsigSettings read(Setting setting, ReplicaId self) {
    Section section = setting.section("backend", "socket", "token");
    UsigSettings usual = usual(section.get("backend").choice(UsigBackend.class), self);
    return new UsigSettings(
        usual.backend,
        section.find("socket").map(Setting::path).orElse(usual.socket),
        section.find("token").map(Setting::path).orElse(usual.token));
  }

  public String text() {
    return backend == UsigBackend.NONSECURE
        ? """
        usig:
          # nonsecure: the trusted counter is in this JVM, so it stops neither an intruder nor a restored folder.
          backend: nonsecure
        """
        : """
        usig:
          backend: %s
          # Where the trusted counter listens, and a copy of its token, from this folder.
          socket: %s
          token: %s
        """.formatted(
                Spelling.of(backend),
                Setting.quote(socket.toString()),
                Setting.quote(token.toString()));
  }

  /**
   * Returns the way from a replica's folder to a counter that is not nonsecure. It connects at its
   * first use.
   */
  public RemoteUsig connect(Path folder, Cluster cluster, ReplicaId self) {
    return new RemoteUsig(cluster, self, folder.resolve(socket), readToken(folder));
  }

  public byte[] readToken(Path folder) {
    try {
      return Token.read(folder.resolve(token));
    } catch (IOException e) {
      throw new ConfigException(
          ConfigException.unreadable(folder.resolve(token), e).getMessage()
              + ". Set usig.token in replica.yaml to a copy of the token in the counter's folder");
    } catch (Refusal e) {
      throw new ConfigException(String.valueOf(e.getMessage()));
    }
  }
}
