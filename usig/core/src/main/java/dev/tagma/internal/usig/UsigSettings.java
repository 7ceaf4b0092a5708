package dev.tagma.internal.usig;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import dev.tagma.internal.usig.daemon.CounterServer;
import dev.tagma.internal.usig.daemon.CounterToken;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.internal.yaml.YamlSection;
import dev.tagma.internal.yaml.YamlSetting;
import java.io.IOException;
import java.nio.file.Path;

/**
 * The settings by which a replica reaches its trusted counter: the {@code usig} section of
 * {@code replica.yaml}.
 *
 * @param backend the back end that the operator wants. The replica uses it only once an epoch pins
 *     a counter of that back end
 * @param socket the socket on which the counter listens, relative to the replica's folder
 * @param token the file with a copy of the counter's token, relative to the replica's folder
 */
public record UsigSettings(UsigBackend backend, Path socket, Path token) {
  /** The socket at which {@code tagma-vchan.service} offers dom0's counter inside a Xen guest. */
  private static final Path XEN_SOCKET = Path.of("/run/tagma-usig/socket");

  /**
   * Returns the settings for the counter in a given folder, whose path is relative to the replica's
   * folder.
   */
  public static UsigSettings of(UsigBackend backend, Path counter) {
    return new UsigSettings(
        backend,
        backend == UsigBackend.XEN ? XEN_SOCKET : counter.resolve(CounterServer.SOCKET),
        counter.resolve(CounterToken.FILE));
  }

  /**
   * Returns the default settings of a replica, which expect its counter's folder beside its own,
   * where {@code tagma init} puts it.
   */
  public static UsigSettings defaults(UsigBackend backend, ReplicaId self) {
    return of(backend, CounterFolder.in(Path.of(".."), self));
  }

  public static UsigSettings read(YamlSetting setting, ReplicaId self) {
    YamlSection section = setting.section("backend", "socket", "token");
    UsigSettings defaults = defaults(section.get("backend").choice(UsigBackend.class), self);
    return new UsigSettings(
        defaults.backend,
        section.find("socket").map(YamlSetting::path).orElse(defaults.socket),
        section.find("token").map(YamlSetting::path).orElse(defaults.token));
  }

  /** Returns the {@code usig} section as YAML. */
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
                EnumNames.of(backend),
                YamlSetting.quote(socket.toString()),
                YamlSetting.quote(token.toString()));
  }

  /**
   * Returns a client for the replica's counter, which must not be a nonsecure one. The client
   * connects when it is first used.
   *
   * @param folder the replica's folder, against which the paths of the socket and the token are
   *     resolved
   */
  public RemoteUsig connect(Path folder, ClusterConfig cluster, ReplicaId self) {
    return new RemoteUsig(cluster, self, folder.resolve(socket), readToken(folder));
  }

  public byte[] readToken(Path folder) {
    try {
      return CounterToken.read(folder.resolve(token));
    } catch (IOException e) {
      throw new ConfigException(
          ConfigException.unreadable(folder.resolve(token), e).getMessage()
              + ". Set usig.token in replica.yaml to a copy of the token in the counter's folder");
    } catch (CounterRefusedException e) {
      throw new ConfigException(String.valueOf(e.getMessage()));
    }
  }
}
