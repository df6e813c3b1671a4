#!/usr/bin/env bash
# Writes the sample files again. It needs a JDK, Maven, and Hadoop's jars:
#
#   scripts/servers.sh start hdfs && eval "$(scripts/servers.sh env)"
set -euo pipefail
cd "$(dirname "$0")"
jars=$(mktemp -d)
trap 'rm -r "$jars"' EXIT
for artifact in org.apache.hive:hive-exec:2.3.9 org.lz4:lz4-java:1.8.0 org.apache.hadoop:hadoop-mapreduce-client-core:3.4.1; do
	mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy -Dartifact="$artifact" -DoutputDirectory="$jars"
done
java --add-opens java.base/java.net=ALL-UNNAMED -Dfile.encoding=UTF-8 -cp "$HAUL_TEST_HADOOP_CLASSPATH:$jars/*" Samples.java
