package dev.tagma.internal.server.service;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.crypto.StagingFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.loader.JvmDefaults;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.server.folder.StagedFiles;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Provides the service instance that a replica runs in each epoch. The instance is reused until an
 * epoch names another service, or changes whether the execution rules isolate it, that is, load its
 * jar metered and apart from Tagma's own libraries.
 */
public final class ServiceSource {
  /** The parts of a configuration that decide which service code runs. */
  private record CodeIdentity(ServiceSpec spec, boolean isIsolated) {
    static CodeIdentity of(ClusterConfig cluster) {
      return new CodeIdentity(cluster.service(), cluster.rules().isolatesService());
    }
  }

  private record LoadedService(CodeIdentity code, Service service) {}

  /**
   * The service object that an application or test has supplied, or empty to load the configured
   * service.
   */
  private final Optional<Service> supplied;

  /**
   * Maps the supplied service to the instance that runs, when the execution rules call for metering
   * but the configuration pins no jar.
   */
  private final UnaryOperator<Service> withoutJar;

  /**
   * Whether the process runs nothing but this replica, so that JVM-wide defaults may be changed.
   */
  private boolean ownsJvm;

  private @Nullable LoadedService loaded;

  private ServiceSource(Optional<Service> supplied, UnaryOperator<Service> withoutJar) {
    this.supplied = supplied;
    this.withoutJar = withoutJar;
  }

  /** Returns a source that loads the service which the configuration names. */
  public static ServiceSource configured() {
    return new ServiceSource(Optional.empty(), UnaryOperator.identity());
  }

  /**
   * Returns a source like {@link #configured}, for a process that runs nothing but the replica. It
   * also sets the JVM-wide defaults that the execution rules call for.
   */
  public static ServiceSource inOwnProcess() {
    ServiceSource source = configured();
    source.ownsJvm = true;
    return source;
  }

  /**
   * Returns a source for a service object that an application supplies. If the configuration pins a
   * jar, the object's code must match that jar.
   */
  public static ServiceSource supplied(Service service) {
    return new ServiceSource(Optional.of(service), UnaryOperator.identity());
  }

  /**
   * Returns a source like {@link #supplied}, for tests. If no jar is pinned, it runs a metered copy
   * of the service where that is possible.
   */
  public static ServiceSource underTest(Service service) {
    return new ServiceSource(Optional.of(service), ServiceFactory::meteredForTest);
  }

  /** Returns the service for the folder's current epoch, and loads it if necessary. */
  public Service serviceFor(ReplicaFolder folder) {
    if (ownsJvm) {
      JvmDefaults.applyIfRequired(folder.cluster().rules());
    }
    CodeIdentity code = CodeIdentity.of(folder.cluster());
    if (loaded == null || !loaded.code().equals(code)) {
      loaded =
          new LoadedService(code, load(folder.cluster(), StagedFiles.jar(folder, code.spec())));
    }
    return loaded.service();
  }

  /**
   * Throws unless the replica could run the next configuration's service, under that
   * configuration's execution rules.
   */
  public void check(ReplicaFolder folder, ClusterConfig next) {
    if (CodeIdentity.of(next).equals(CodeIdentity.of(folder.cluster()))) {
      return;
    }
    ServiceSpec spec = next.service();
    ConfigException.require(
        supplied.isEmpty() || spec.equals(folder.cluster().service()),
        "its service is made by the application that embeds it");
    Path jar = StagedFiles.jar(folder, spec);
    ConfigException.require(
        spec.jar().isEmpty()
            || (Files.exists(jar) && spec.jar().get().equals(ServiceSpec.hashOf(jar))),
        "it does not have the service's jar; copy that into "
            + StagingFolder.of(folder.path()).path());
    if (!spec.name().equals(folder.cluster().service().name())) {
      ServiceFactory.requireClassFile(spec, jar);
    }
    ServiceFactory.inspect(spec, next.rules(), jar);
    load(next, jar);
  }

  private Service load(ClusterConfig cluster, Path jar) {
    if (supplied.isEmpty()) {
      return ServiceFactory.load(cluster.service(), cluster.rules(), jar);
    }
    if (cluster.service().jar().isPresent()) {
      return EmbeddedServiceLoader.checkAndLoad(
          supplied.get(), cluster.service(), cluster.rules(), jar);
    }
    return cluster.rules().isolatesService() ? withoutJar.apply(supplied.get()) : supplied.get();
  }
}
