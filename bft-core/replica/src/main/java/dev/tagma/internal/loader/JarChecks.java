package dev.tagma.internal.loader;

import dev.tagma.Service;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.meter.Instrumenter;
import java.util.Arrays;
import java.util.Optional;

/** Checks on a service's jar that read its class files, and run none of its code. */
public final class JarChecks {
  private JarChecks() {}

  /**
   * Checks that a service can run isolated and metered. It throws if the service needs a class that
   * only Tagma's class path has and that isolation hides, such as one of Tagma's libraries. It also
   * throws if a needed class cannot be instrumented.
   */
  public static void requireIsolable(ResourceFinder jar, String serviceClass) {
    ReachableClasses reachable = new ReachableClasses(jar, serviceClass);
    ResourceFinder tagma = ResourceFinder.of(JarChecks.class.getClassLoader());
    reachable
        .missing()
        .forEach((needed, referrer) -> ConfigException.require(
            needed.equals(serviceClass) || tagma.locate(needed).isEmpty(),
            ("%s uses %s, which is not in the service's jar. From execution version 2 on, a jar sees"
                    + " only the JDK and the package %s; build one that holds its libraries")
                .formatted(referrer, needed, Service.class.getPackageName())));
    for (String name : reachable.names()) {
      Instrumenter.instrument(name, jar.classFile(name).orElseThrow(), false);
    }
  }

  /**
   * Returns the name of the first application class that the service needs whose class file in
   * {@code loader} is missing or differs from the jar's. Libraries are not compared.
   * {@code ReachableClasses.isInApplication} tells the two apart by their packages.
   */
  public static Optional<String> firstDifference(
      ResourceFinder jar, String serviceClass, ClassLoader loader) {
    ResourceFinder other = ResourceFinder.of(loader);
    return new ReachableClasses(jar, serviceClass)
        .applicationClasses().stream()
            .map(ReachableClasses::nameOf)
            .filter(name -> !Arrays.equals(
                jar.classFile(name).orElseThrow(), other.classFile(name).orElse(null)))
            .findFirst();
  }
}
