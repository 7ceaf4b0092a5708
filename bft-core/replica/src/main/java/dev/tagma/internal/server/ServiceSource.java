package dev.tagma.internal.server;

import dev.tagma.Service;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.loader.JvmDefaults;
import dev.tagma.internal.yaml.ConfigException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Gives a replica its service, in each epoch. */
public final class ServiceSource {
  /** The parts of a configuration that decide which code runs. */
  private record Code(ServiceSpec spec, boolean isIsolated) {
    static Code of(Cluster cluster) {
      return new Code(cluster.service(), cluster.rules().isolatesService());
    }
  }

  private record Loaded(Code code, Service service) {}

  private final Optional<Service> supplied;

  /** What becomes of a supplied service where the rules meter, but no jar is pinned. */
  private final UnaryOperator<Service> withoutJar;

  private boolean ownsJvm;
  private @Nullable Loaded loaded;

  private ServiceSource(Optional<Service> supplied, UnaryOperator<Service> withoutJar) {
    this.supplied = supplied;
    this.withoutJar = withoutJar;
  }

  /** Returns one that makes the service which the configuration names. */
  public static ServiceSource configured() {
    return new ServiceSource(Optional.empty(), UnaryOperator.identity());
  }

  /** Returns one like {@link #configured}, for a process that runs nothing but the replica. */
  public static ServiceSource inOwnProcess() {
    ServiceSource source = configured();
    source.ownsJvm = true;
    return source;
  }

  /** Returns one for an application's own service, which must match the jar if one is pinned. */
  public static ServiceSource supplied(Service service) {
    return new ServiceSource(Optional.of(service), UnaryOperator.identity());
  }

  /** Returns one like {@link #supplied}, which meters a service without a jar where it can. */
  public static ServiceSource underTest(Service service) {
    return new ServiceSource(Optional.of(service), Services::meteredForTest);
  }

  public Service of(ReplicaFolder folder) {
    if (ownsJvm) {
      JvmDefaults.fixFor(folder.cluster().rules());
    }
    Code code = Code.of(folder.cluster());
    if (loaded == null || !loaded.code().equals(code)) {
      loaded = new Loaded(code, load(folder.cluster(), NextFiles.jar(folder, code.spec())));
    }
    return loaded.service();
  }

  /** Throws unless the replica could run the service of a configuration, under its rules. */
  void check(ReplicaFolder folder, Cluster next) {
    if (Code.of(next).equals(Code.of(folder.cluster()))) {
      return;
    }
    ServiceSpec spec = next.service();
    ConfigException.require(
        supplied.isEmpty() || spec.equals(folder.cluster().service()),
        "its service is made by the application that embeds it");
    Path jar = NextFiles.jar(folder, spec);
    ConfigException.require(
        spec.jar().isEmpty() || (Files.exists(jar) && spec.jar().get().equals(Services.hash(jar))),
        "it does not have the service's jar; copy that into "
            + NextFolder.of(folder.path()).path());
    Services.inspect(spec, next.rules(), jar);
    load(next, jar);
  }

  private Service load(Cluster cluster, Path jar) {
    if (supplied.isEmpty()) {
      return Services.load(cluster.service(), cluster.rules(), jar);
    }
    if (cluster.service().jar().isPresent()) {
      return EmbeddedService.pinned(supplied.get(), cluster.service(), cluster.rules(), jar);
    }
    return cluster.rules().isolatesService() ? withoutJar.apply(supplied.get()) : supplied.get();
  }
}
