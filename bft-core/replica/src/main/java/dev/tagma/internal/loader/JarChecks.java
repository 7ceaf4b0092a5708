package dev.tagma.internal.loader;

import dev.tagma.Service;
import dev.tagma.internal.meter.Instrumenter;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Arrays;
import java.util.Optional;

/** Checks a service's jar by its class files, without running them. */
public final class JarChecks {
  private JarChecks() {}

  /** Throws if the service uses a class that only Tagma has, or one that cannot be metered. */
  public static void requireIsolable(Resources jar, String serviceClass) {
    ReachableClasses reachable = new ReachableClasses(jar, serviceClass);
    Resources tagma = Resources.of(JarChecks.class.getClassLoader());
    reachable
        .missing()
        .forEach((needed, user) -> ConfigException.require(
            needed.equals(serviceClass) || tagma.locate(needed).isEmpty(),
            ("%s uses %s, which is not in the service's jar. From execution version 2 on, a jar sees"
                    + " only the JDK and the package %s; build one that holds its libraries")
                .formatted(user, needed, Service.class.getPackageName())));
    for (String name : reachable.names()) {
      Instrumenter.instrument(name, jar.classFile(name).orElseThrow(), false);
    }
  }

  /** Returns a class of the application that a loader does not have exactly as the jar has it. */
  public static Optional<String> firstDifference(
      Resources jar, String serviceClass, ClassLoader loader) {
    Resources other = Resources.of(loader);
    return new ReachableClasses(jar, serviceClass)
        .ofApplication().stream()
            .map(ReachableClasses::nameOf)
            .filter(name -> !Arrays.equals(
                jar.classFile(name).orElseThrow(), other.classFile(name).orElse(null)))
            .findFirst();
  }
}
