"""An episode that ends in a result."""

from prism_planner.world import episode
from prism_tuning.results import Result, summarise

LIFTED = 0.1  # m; `put_down` takes over from its scene's task at this height


class Episode(episode.Episode):
    """Runs one job in a seeded scene, and sums it up."""

    def run(self, job: str) -> Result:
        """`home` and `put_down` need something to undo, so their scene's task runs first, untimed, if it can."""
        task, scene = self.planner.task, self.planner.task.scene
        job, verdict = self.planner.job_named(job), None
        if job == "put_down" and scene.objects:
            verdict = self.perform(task.name, self._lifted)
        elif job == "home" and not (task.needs_more_arms or task.parameters.start_joints):
            verdict = self.perform(task.name)
            if verdict and not verdict.failure and self.trial.judge.airborne:
                verdict = self.perform("put_down")
        if not (verdict and verdict.failure):
            verdict = self.perform(job)
        assert verdict
        return summarise(job, self.seed, verdict, self.trial, self.planner, self.cycles)

    def _lifted(self) -> bool:
        task = self.planner.task
        if task.has_goal:
            return task.scene.height(self.trial.plant.pose(task.scene.first)) > LIFTED
        return self.trial.judge.airborne and self.planner.status.phase == "carry"
