package dev.tagma.internal.server.service;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.loader.IsolatedService;
import dev.tagma.internal.loader.JarChecks;
import dev.tagma.internal.loader.ServiceFields;
import dev.tagma.internal.loader.ServiceJar;
import java.io.IOException;
import java.nio.file.Path;

/**
 * Checks a service object that an embedding application supplies against the jar that the
 * configuration pins, and decides which instance the replica runs.
 */
final class EmbeddedServiceLoader {
  private static final String ADVICE = "; call TagmaReplica.start(folder), which runs the jar";

  private EmbeddedServiceLoader() {}

  /**
   * Returns the service to run, or throws if the supplied service's code differs from the pinned
   * jar's. If the execution rules meter the jar, the result is a new instance from the jar, since
   * an unmetered replica would give different results than its peers. It throws if that instance
   * could differ from the supplied object. Under other rules the result is the supplied object.
   */
  static Service checkAndLoad(Service supplied, ServiceSpec spec, ExecutionRules rules, Path jar) {
    Class<?> type = supplied.getClass();
    requireSameCode(type, spec, jar);
    if (!rules.isolatesService()) {
      return supplied;
    }
    try (ServiceJar pinned = new ServiceJar(jar)) {
      return ServiceFields.of(type, pinned)
          .copy(supplied, () -> (IsolatedService) ServiceFactory.load(spec, rules, jar));
    } catch (ServiceFields.NotCopyableException e) {
      throw new ConfigException(
          "from execution version 2 on, a replica makes its own " + spec.name()
              + " from the pinned jar, which might not behave as the application's object does,"
              + " because " + e.getMessage() + ADVICE,
          e);
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  private static void requireSameCode(Class<?> type, ServiceSpec spec, Path jar) {
    ConfigException.require(
        type.getName().equals(spec.name()),
        "the application's service is a " + type.getName() + ", but " + ClusterFile.NAME + " pins "
            + spec.name() + " in " + jar + ADVICE);
    ServiceFactory.requirePinned(spec, jar);
    try (ServiceJar pinned = new ServiceJar(jar)) {
      JarChecks.firstDifference(pinned, spec.name(), type.getClassLoader()).ifPresent(name -> {
        throw new ConfigException("the application's class " + name + " differs from the one in "
            + jar + ", which " + ClusterFile.NAME + " pins" + ADVICE);
      });
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }
}
