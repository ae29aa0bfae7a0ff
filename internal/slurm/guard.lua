-- The history of jobs quotes nothing, so no job may have a text that could pass for a part of it.
local function check(job)
	for _, field in ipairs({"name", "work_dir", "account", "wckey", "reservation", "partition"}) do
		local text = job[field] or ""
		if text:find("\n", 1, true) or text:find("JobState=", 1, true) then
			slurm.log_user("a job's %s cannot hold a line break or JobState=", field)
			return slurm.ERROR
		end
	end
	return slurm.SUCCESS
end
slurm_job_submit, slurm_job_modify = check, check
